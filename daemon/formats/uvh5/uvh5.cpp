// UVH5, the file of visibilities that pyuvdata defines, in its version 1.2. It has a row for each
// baseline at each time, with that baseline's frequencies and products of polarisations.
#include <fmt/core.h>

#include <cstring>
#include <numbers>
#include <numeric>

#include "daemon/formats/file_format.hpp"
#include "daemon/formats/uvh5/geometry.hpp"
#include "daemon/formats/uvh5/hdf5_file.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// So many values are sorted into their order and written at once, unless a baseline has more.
constexpr Count visibilities_at_once = 1 << 17;

// The channels that were paired: each antenna has one or two feeds.
struct Feeds {
  explicit Feeds(const Description& description) {
    const std::vector<Axis>& axes = description.channel_axes.front().paired;
    for (const Axis& axis : axes) channels *= axis.size;
    if (is_polarisation(axes.back())) each = axes.back().size;
  }

  static bool is_polarisation(const Axis& axis) { return axis.name.starts_with("polari"); }

  Count antennas() const { return channels / each; }

  // As `cross: all` orders them. `first` must not be above `second`.
  Count pair_of(Count first, Count second) const {
    return first * (2 * channels - first - 1) / 2 + second;
  }

  Count channels = 1;
  Count each = 1;
};

template <class Real>
class Uvh5File final : public Container {
 public:
  Uvh5File(const std::filesystem::path& path, const Description& description)
      : description_(description),
        feeds_(description),
        axis_(description.last_axis_of(0)),
        products_(feeds_.each * feeds_.each),
        bins_(axis_.size),
        file_(path) {
    for (Count first = 0; first < feeds_.antennas(); ++first) {
      for (Count second = first; second < feeds_.antennas(); ++second) {
        firsts_.push_back(first);
        seconds_.push_back(second);
      }
    }
    std::iota(bins_.begin(), bins_.end(), 0);
    std::ranges::sort(bins_, {}, [this](Count bin) { return axis_.value(bin); });
    at_once_ = std::clamp<Count>(visibilities_at_once / (axis_.size * products_), 1, baselines());
    describe_array();
    describe_band();
    describe_pointing();
    add_tables();
    settle(0);
  }

  void write(const Rows& results, Count first_row) override {
    file_.resize_tables((first_row + results.count) * baselines());
    for (Count index = 0; index < results.count; ++index) {
      const Count first = (first_row + index) * baselines();
      write_geometry(results, index, {first, baselines()});
      for (Count done = 0; done < baselines(); done += at_once_)
        write_values(results, index, {done, std::min(at_once_, baselines() - done)}, first);
    }
  }

  void settle(Count rows) override {
    file_.resize_tables(rows * baselines());
    file_.put("Header/Ntimes", rows);
    file_.put("Header/Nblts", rows * baselines());
    file_.flush();
  }

  Count most_row_bytes() const override {
    constexpr Count value_bytes = 2 * sizeof(Real) + sizeof(float) + 1;
    constexpr Count geometry_bytes = 11 * sizeof(double);
    const Count index_bytes = KiB * divide_up(baselines(), at_once_);
    return baselines() * (axis_.size * products_ * value_bytes + geometry_bytes) + index_bytes;
  }

 private:
  using Type = Hdf5File::Type;

  Count baselines() const { return std::ssize(firsts_); }

  void describe_array() {
    const Observation& observation = description_.observation;
    const Site site = observation.site.value_or(Site{});
    std::vector<std::string> names;
    std::vector<Count> numbers;
    std::vector<Vector3> offsets;
    for (const Antenna& antenna : observation.antennas) {
      numbers.push_back(std::ssize(names));
      names.push_back(antenna.name);
      offsets.push_back(earth_offset(site, antenna));
    }
    file_.put("Header/version", "1.2");
    file_.put("Header/history", "Correlated by spectrad, as " + description_.name() + ".");
    file_.put("Header/instrument", "spectrad");
    file_.put("Header/telescope_name",
              observation.telescope.empty() ? description_.stream : observation.telescope);
    file_.put("Header/telescope_frame", "itrs");
    file_.put("Header/latitude", site.latitude);
    file_.put("Header/longitude", site.longitude);
    file_.put("Header/altitude", site.altitude);
    file_.put("Header/dut1", observation.dut1);
    file_.put("Header/Nants_telescope", feeds_.antennas());
    file_.put("Header/Nants_data", feeds_.antennas());
    file_.put("Header/Nbls", baselines());
    file_.put("Header/antenna_numbers", numbers);
    file_.put_texts("Header/antenna_names", names, {feeds_.antennas()});
    file_.put("Header/antenna_positions", Type::dual, offsets.data(), {feeds_.antennas(), 3});
  }

  // AIPS numbers the products XX, YY, XY and YX from -5 down, and those of R and L from -1.
  void describe_band() {
    std::vector<double> frequencies;
    for (const Count bin : bins_) frequencies.push_back(axis_.value(bin));
    std::vector<Count> codes(products_);
    Count code = description_.observation.has_circular_feeds ? -1 : -5;
    for (Count& each : codes) each = code--;
    file_.put("Header/Nfreqs", axis_.size);
    file_.put("Header/freq_array", frequencies);
    file_.put("Header/channel_width", std::vector(axis_.size, std::abs(axis_.step)));
    file_.put("Header/Nspws", Count{1});
    file_.put("Header/spw_array", std::vector<Count>{0});
    file_.put("Header/flex_spw_id_array", std::vector<Count>(axis_.size));
    file_.put("Header/Npols", products_);
    file_.put("Header/polarization_array", codes);
    file_.put("Header/vis_units", "uncalib");
  }

  void describe_pointing() {
    const Observation& observation = description_.observation;
    const std::string entry = "Header/phase_center_catalog/0/";
    const bool tracks = observation.ra.has_value();
    constexpr double degree = std::numbers::pi / 180;
    file_.put("Header/Nphase", Count{1});
    file_.put(entry + "cat_name", !observation.source.empty() ? observation.source
                                  : tracks                    ? "unknown"
                                                              : "zenith");
    file_.put(entry + "cat_type", tracks ? "sidereal" : "unprojected");
    file_.put(entry + "cat_frame", tracks ? "icrs" : "altaz");
    file_.put(entry + "cat_lon", observation.ra.value_or(0) * degree);
    file_.put(entry + "cat_lat", observation.dec.value_or(90) * degree);
    if (tracks) file_.put(entry + "cat_epoch", 2000.0);
  }

  void add_tables() {
    for (const char* name : {"ant_1_array", "ant_2_array", "phase_center_id_array"})
      file_.add_table(fmt::format("Header/{}", name), Type::integer, {baselines()});
    for (const char* name : {"time_array", "integration_time", "phase_center_app_ra",
                             "phase_center_app_dec", "phase_center_frame_pa"})
      file_.add_table(fmt::format("Header/{}", name), Type::dual, {baselines()});
    file_.add_table("Header/uvw_array", Type::dual, {baselines(), 3});
    const std::vector chunk{at_once_, axis_.size, products_};
    file_.add_table("Data/visdata", sizeof(Real) == 4 ? Type::complex_single : Type::complex_dual,
                    chunk);
    file_.add_table("Data/flags", Type::flag, chunk);
    file_.add_table("Data/nsamples", Type::single, chunk);
  }

  // A row's time is the middle of its integration.
  void write_geometry(const Rows& results, Count index, Range rows) {
    const double rate = description_.sample_rate;
    const Timestamp start = start_of_row(description_, results, index);
    const Pointing pointing(description_.observation,
                            start.after(results.samples, 2 * rate).value_or(start));
    for (const auto& [name, value] :
         {std::pair("Header/time_array", pointing.julian_date),
          {"Header/integration_time", static_cast<double>(results.samples) / rate},
          {"Header/phase_center_app_ra", pointing.ra},
          {"Header/phase_center_app_dec", pointing.dec},
          {"Header/phase_center_frame_pa", pointing.frame_angle}}) {
      file_.write_rows(name, rows, std::vector(rows.count, value).data());
    }
    std::vector<Vector3> places;
    for (const Antenna& antenna : description_.observation.antennas)
      places.push_back(pointing.uvw_of(antenna));
    std::vector<Vector3> uvw(rows.count);
    for (Count line = 0; line < rows.count; ++line) {
      std::ranges::transform(places[seconds_[line]], places[firsts_[line]], uvw[line].begin(),
                             std::minus());
    }
    file_.write_rows("Header/uvw_array", rows, uvw.data());
    file_.write_rows("Header/ant_1_array", rows, firsts_.data());
    file_.write_rows("Header/ant_2_array", rows, seconds_.data());
    file_.write_rows("Header/phase_center_id_array", rows, std::vector<Count>(rows.count).data());
  }

  // With baselines from the first antenna to the second, UVH5 conjugates the first, as `cross`
  // does.
  void write_values(const Rows& results, Count index, Range lines, Count first_row) {
    const Count size = lines.count * axis_.size * products_;
    std::vector<std::complex<Real>> values(size);
    std::vector<float> shares(size, 1);
    std::vector<std::int8_t> flags(size);
    for (Count each = 0; each < lines.count * products_; ++each) {
      const Count line = lines.first + each / products_;
      const Count product = each % products_;  // XX, YY, XY or YX.
      const Count first = firsts_[line] * feeds_.each + product % 2;
      const Count second = seconds_[line] * feeds_.each + (product == 1 || product == 2 ? 1 : 0);
      const Count pair = feeds_.pair_of(std::min(first, second), std::max(first, second));
      const bool is_turned = (first > second) != description_.is_conjugated;
      const Real sign = first == second ? 0 : is_turned ? -1 : 1;
      for (Count bin = 0; bin < axis_.size; ++bin) {
        const Count from = (index * description_.channels + pair) * axis_.size + bins_[bin];
        const Count to = (each / products_ * axis_.size + bin) * products_ + product;
        const Real real = real_at(results.bytes, 2 * from);
        const Real imaginary = real_at(results.bytes, 2 * from + 1);
        if (!results.weights.empty())
          shares[to] = static_cast<float>(real_at(results.weights, from));
        const bool is_sound = std::isfinite(real) && std::isfinite(imaginary);
        flags[to] = is_sound ? 0 : 1;
        if (is_sound) values[to] = {real, sign * imaginary};
      }
    }
    const Range rows{first_row + lines.first, lines.count};
    file_.write_rows("Data/visdata", rows, values.data());
    file_.write_rows("Data/flags", rows, flags.data());
    file_.write_rows("Data/nsamples", rows, shares.data());
  }

  static Real real_at(std::span<const std::byte> bytes, Count index) {
    Real value = 0;
    std::memcpy(&value, &bytes[index * sizeof(Real)], sizeof(Real));
    return value;
  }

  const Description description_;
  const Feeds feeds_;
  const Axis axis_;
  const Count products_;
  std::vector<Count> bins_;    // In the order of their frequencies.
  std::vector<Count> firsts_;  // The antennas of each baseline.
  std::vector<Count> seconds_;
  Count at_once_ = 1;  // Baselines.
  Hdf5File file_;
};

std::unique_ptr<Container> make_uvh5(const std::filesystem::path& path,
                                     const Description& description) {
  if (description.precision == Precision::single)
    return std::make_unique<Uvh5File<float>>(path, description);
  return std::make_unique<Uvh5File<double>>(path, description);
}

std::optional<std::string> uvh5_lacks(const Description& description) {
  if (description.channel_axes.size() != 1 || description.channel_axes.front().paired.empty() ||
      !description.complex || description.axes.size() != 1 ||
      description.axes.front().unit != "Hz" || !description.axes.front().is_even()) {
    return "the complex spectra of all pairs, as from [fft, cross: all, average] with a "
           "sample_rate";
  }
  const Feeds feeds(description);
  const std::vector<Axis>& axes = description.channel_axes.front().paired;
  for (const Axis& axis : axes) {
    if (axis.unit == "Hz") return "channels of one band: put join before cross";
    if (Feeds::is_polarisation(axis) && (&axis != &axes.back() || axis.size > 2))
      return "one or two polarisations as the last channel axis, as in [antenna: 4, polarization: "
             "2]";
  }
  const Axis band = description.last_axis_of(0);
  if (std::min(band.start, band.start + band.step * static_cast<double>(band.size - 1)) < 0)
    return "the sky's frequencies: give the input its center_frequency";
  const Observation& observation = description.observation;
  if (!observation.site) return "the site in the stream's observation";
  if (std::ssize(observation.antennas) == feeds.antennas()) return std::nullopt;
  return fmt::format(
      "{} in the stream's observation, which has {}{}", plural(feeds.antennas(), "antenna"),
      observation.antennas.size(),
      feeds.each == 1 ? "; for two feeds on each, name a last channel axis polarization" : "");
}

}  // namespace

FileFormat uvh5_format() {
  return {.outputs = {{.extension = ".uvh5",
                       .make_container = make_uvh5,
                       .lacks = uvh5_lacks,
                       .states_times = true}}};
}

}  // namespace spectrad
