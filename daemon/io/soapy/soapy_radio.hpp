// A radio of SoapySDR's, whose driver runs in a process of its own. See daemon/radio/link.hpp.
#pragma once

#include "daemon/io/soapy/soapy_settings.hpp"

namespace spectrad {

// It throws as a `RadioOpener` does.
std::unique_ptr<Radio> open_soapy_radio(const SoapySource& source, const SampleFormat& format,
                                        const RadioSettings& settings, std::stop_token stop);

}  // namespace spectrad
