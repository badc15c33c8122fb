// What a client of rtl_tcp hears and says before the samples.
#pragma once

#include <array>

#include "daemon/io/rtl_tcp/rtl_tcp_settings.hpp"

namespace spectrad {

using RtlGreeting = std::array<char, 12>;

constexpr auto greeting_timeout = std::chrono::seconds(3);

// It is given null if none has come. Empty if the greeting is right.
std::string why_no_greeting(const RtlGreeting* greeting);

std::string commands_for(const RtlTcpSource& source);

// The sample rate once the server has obeyed those commands.
double rate_of(const RtlTcpSource& source);

// How many samples may be from before the server has obeyed those commands.
Count stale_samples(const RtlTcpSource& source);

}  // namespace spectrad
