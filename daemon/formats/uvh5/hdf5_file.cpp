#include "daemon/formats/uvh5/hdf5_file.hpp"

#include <hdf5.h>

#include <algorithm>
#include <mutex>
#include <system_error>

namespace spectrad {
namespace {

using Sizes = std::vector<hsize_t>;

// The library may be built without threads, so it is entered by one at a time. It must not print
// its errors, nor close files at exit, where a disk that hangs would keep the process.
[[nodiscard]] std::unique_lock<std::mutex> enter_hdf5() {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  errno = 0;
  return lock;
}

template <class Result>
Result hdf5_checked(Result result) {
  if (result < 0) throw std::system_error(errno != 0 ? errno : EIO, std::generic_category());
  return result;
}

class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(hdf5_checked(id)) {}
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle() { H5Idec_ref(id_); }

  hid_t operator*() const { return id_; }

 private:
  hid_t id_;
};

hid_t new_hdf5_type(Hdf5File::Type type) {
  using enum Hdf5File::Type;
  if (type == integer) return H5Tcopy(H5T_NATIVE_INT64);
  if (type == flag) {
    const hid_t flags = H5Tenum_create(H5T_NATIVE_INT8);
    for (const auto& [name, value] : {std::pair<const char*, std::int8_t>("FALSE", 0), {"TRUE", 1}})
      hdf5_checked(H5Tenum_insert(flags, name, &value));
    return flags;
  }
  const hid_t real =
      type == single || type == complex_single ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
  if (type == single || type == dual) return H5Tcopy(real);
  const hid_t pair = H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(real));
  hdf5_checked(H5Tinsert(pair, "r", 0, real));
  hdf5_checked(H5Tinsert(pair, "i", H5Tget_size(real), real));
  return pair;
}

hid_t new_space(const Sizes& shape, const hsize_t* limits = nullptr) {
  return shape.empty() ? H5Screate(H5S_SCALAR)
                       : H5Screate_simple(static_cast<int>(shape.size()), shape.data(), limits);
}

hid_t new_dataset(hid_t file, const std::string& name, hid_t type, hid_t space,
                  hid_t layout = H5P_DEFAULT) {
  const Hdf5Handle links(H5Pcreate(H5P_LINK_CREATE));
  hdf5_checked(H5Pset_create_intermediate_group(*links, 1));
  return H5Dcreate2(file, name.c_str(), type, space, *links, layout, H5P_DEFAULT);
}

void write_whole(hid_t file, const std::string& name, hid_t type, const void* values,
                 const std::vector<Count>& shape) {
  const Hdf5Handle space(new_space({shape.begin(), shape.end()}));
  const hid_t earlier = H5Dopen2(file, name.c_str(), H5P_DEFAULT);
  const Hdf5Handle dataset(earlier >= 0 ? earlier : new_dataset(file, name, type, *space));
  hdf5_checked(H5Dwrite(*dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
}

Sizes with_rows(const std::vector<Count>& chunk, hsize_t rows) {
  Sizes shape(chunk.begin(), chunk.end());
  shape.front() = rows;
  return shape;
}

}  // namespace

// The caller holds the file's lock. The oldest layout of HDF5, which is the default, has no mark
// that says that a file is open, so a killed daemon leaves one that can be read.
Hdf5File::Hdf5File(const std::filesystem::path& path) {
  const auto lock = enter_hdf5();
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  hdf5_checked(H5Pset_file_locking(*access, false, true));
  hdf5_checked(H5Pset_cache(*access, 0, 0, 0, 0));  // Rows are written once, and never read.
  file_ = hdf5_checked(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, *access));
}

Hdf5File::~Hdf5File() {
  const auto lock = enter_hdf5();
  for (const auto& [name, table] : tables_) H5Dclose(table.dataset);
  H5Fclose(file_);
}

void Hdf5File::put(const std::string& name, Type type, const void* values,
                   const std::vector<Count>& shape) {
  const auto lock = enter_hdf5();
  write_whole(file_, name, *Hdf5Handle(new_hdf5_type(type)), values, shape);
}

void Hdf5File::put_texts(const std::string& name, const std::vector<std::string>& texts,
                         const std::vector<Count>& shape) {
  std::size_t width = 1;
  for (const std::string& text : texts) width = std::max(width, text.size());
  std::string padded;
  for (const std::string& text : texts) padded.append(text).append(width - text.size(), '\0');
  const auto lock = enter_hdf5();
  const Hdf5Handle type(H5Tcopy(H5T_C_S1));
  hdf5_checked(H5Tset_size(*type, width));
  hdf5_checked(H5Tset_strpad(*type, H5T_STR_NULLPAD));
  write_whole(file_, name, *type, padded.data(), shape);
}

void Hdf5File::add_table(const std::string& name, Type type, const std::vector<Count>& chunk) {
  const auto lock = enter_hdf5();
  const Hdf5Handle space(new_space(with_rows(chunk, 0), with_rows(chunk, H5S_UNLIMITED).data()));
  const Hdf5Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  hdf5_checked(H5Pset_chunk(*layout, static_cast<int>(chunk.size()),
                            Sizes(chunk.begin(), chunk.end()).data()));
  hdf5_checked(H5Pset_fill_time(*layout, H5D_FILL_TIME_NEVER));
  const Hdf5Handle stored(new_hdf5_type(type));
  tables_[name] = {hdf5_checked(new_dataset(file_, name, *stored, *space, *layout)), type, chunk};
}

void Hdf5File::resize_tables(Count rows) {
  const auto lock = enter_hdf5();
  for (const auto& [name, table] : tables_)
    hdf5_checked(H5Dset_extent(table.dataset, with_rows(table.chunk, rows).data()));
}

void Hdf5File::write_rows(const std::string& name, Range rows, const void* values) {
  const auto lock = enter_hdf5();
  const Table& table = tables_.at(name);
  const Sizes shape = with_rows(table.chunk, rows.count);
  Sizes start(shape.size());
  start.front() = rows.first;
  const Hdf5Handle given(new_space(shape));
  const Hdf5Handle stored(H5Dget_space(table.dataset));
  const Hdf5Handle type(new_hdf5_type(table.type));
  hdf5_checked(
      H5Sselect_hyperslab(*stored, H5S_SELECT_SET, start.data(), nullptr, shape.data(), nullptr));
  hdf5_checked(H5Dwrite(table.dataset, *type, *given, *stored, H5P_DEFAULT, values));
}

void Hdf5File::flush() const {
  const auto lock = enter_hdf5();
  hdf5_checked(H5Fflush(file_, H5F_SCOPE_LOCAL));
}

}  // namespace spectrad
