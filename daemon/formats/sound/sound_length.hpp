// Checks that a sound file holds no more than its header says. libsndfile believes the header, so
// it would leave out samples after a stale length, and a second file joined to the first. The
// readers of sound call this, and all of it throws Refusal.
#pragma once

#include "daemon/formats/file_options.hpp"
#include "daemon/formats/sound/sound.hpp"

namespace spectrad {

// Where the ID3 and APE tags end that begin at `offset`. That is `offset` itself if there are none.
Count after_tags(const StoredFile& file, Count offset);

// Throws if the header of another sound file begins at `offset`, or after the tags there.
void refuse_joined_file(const StoredFile& file, Count offset);

// The message for a file that goes on after the `stated` samples. If they are plain numbers, it
// gives the flags that read them all.
std::string stale_length_refusal(const StoredFile& file, Range stated, const Sound& sound,
                                 const FileOptions& options);

// Opens a container other than WAV. If its writer never filled in the length, the result has all
// the samples, and a warning is added.
std::shared_ptr<Sound> open_whole_sound(const StoredFile& file, const FileOptions& options,
                                        std::vector<std::string>& warnings);

// For containers whose end shows only when they are decoded. Throws if more than tags is left
// after libsndfile has given its last sample and has read up to `place`.
void refuse_undecoded_rest(const StoredFile& file, int container, Count place);

}  // namespace spectrad
