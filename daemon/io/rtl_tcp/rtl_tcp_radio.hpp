// rtl_tcp as a radio that is tuned again and again, for a sweep.
#pragma once

#include "daemon/io/input.hpp"
#include "daemon/io/rtl_tcp/rtl_tcp_settings.hpp"

namespace spectrad {

std::unique_ptr<Input> sweep_rtl_tcp(const InputContext& context, const RtlTcpSource& source);

}  // namespace spectrad
