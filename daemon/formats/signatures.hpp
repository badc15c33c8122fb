// Tests that tell a kind of file by its first bytes. None may fit samples, however quiet or
// regular they are: a mark has four bytes or more, or several fields have to agree.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// A signature is shown so many bytes, or all that there are.
constexpr Count telling_bytes = 32 * KiB;

using SignatureTest = bool(std::string_view beginning);
using Signature = std::function<SignatureTest>;

// Fits if one of the marks stands at the offset.
Signature magic(std::vector<std::string_view> marks, std::size_t offset = 0);
Signature both(Signature one, Signature other);

SignatureTest is_dada, is_edf, is_gnuradio_meta, is_guppi, is_gzip, is_lzma, is_miniseed, is_mp3,
    is_mpc2000, is_mrc, is_netpbm, is_npz, is_pickle, is_sdriq, is_text, is_tiff, is_universal_file,
    is_vdif, is_vita49;

}  // namespace spectrad
