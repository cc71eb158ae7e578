#include "pineon/cache.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "pineon/checks.hpp"

namespace pineon {
namespace {

class OwnFile {
 public:
  // The flags keep a link from being followed, and a pipe from being waited for.
  OwnFile(int folder, const std::string& name, mode_t kind)
      : descriptor_(openat(folder, name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)) {
    struct stat status;
    const bool is_own = descriptor_ >= 0 && fstat(descriptor_, &status) == 0 && (status.st_mode & S_IFMT) == kind &&
                        status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)) &&
                        status.st_size <= PTRDIFF_MAX;
    if (!is_own && descriptor_ >= 0) close(descriptor_);
    require(is_own, "a file of the cache is missing, or another user could have written it");
    size_ = status.st_size;
  }
  OwnFile(const OwnFile&) = delete;
  ~OwnFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }
  size_t size() const { return size_; }

 private:
  const int descriptor_;
  size_t size_;
};

class Mapping {
 public:
  explicit Mapping(const OwnFile& file)
      : first_(mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, file.descriptor(), 0)), size_(file.size()) {
    require(first_ != MAP_FAILED, "a file of the cache cannot be mapped");
  }
  Mapping(const Mapping&) = delete;
  ~Mapping() { munmap(first_, size_); }

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(first_), size_}; }

 private:
  void* const first_;
  const size_t size_;
};

// The index is the checksum of the rest, and then data that has no entries.
Data read_index(const OwnFile& folder) {
  const Mapping index(OwnFile(folder.descriptor(), "index", S_IFREG));
  uint32_t expected;
  require(index.bytes().size() > sizeof expected, "the cache's index is cut off");
  std::memcpy(&expected, index.bytes().data(), sizeof expected);
  const auto rest = index.bytes().subspan(sizeof expected);
  require(checksum(rest) == expected, "the cache's index is damaged");
  return {{reinterpret_cast<const char*>(rest.data()), rest.size()}, {}};
}

}  // namespace

CacheEntry read_cache_entry(const std::string& path) {
  const OwnFile folder(AT_FDCWD, path, S_IFDIR);
  const Data index = read_index(folder);
  DataReader data(index);
  data.record(2);
  CacheEntry read;
  read.contents.bytes = data.bytes();
  std::map<std::string, std::shared_ptr<Mapping>> files;
  read.contents.entries = data.each([&]() -> SharedEntry {
    data.record(5);
    const CacheEntry::Place& place = read.places.emplace_back(CacheEntry::Place{
        std::string(data.text()), data.integer(kCacheLine, PTRDIFF_MAX), uint32_t(data.integer(0, UINT32_MAX))});
    require(place.file.find('/') == std::string::npos, "the cache's index names a file elsewhere");
    std::shared_ptr<Mapping>& file = files[place.file];
    if (!file) file = std::make_shared<Mapping>(OwnFile(folder.descriptor(), place.file, S_IFREG));
    const int64_t size = data.integer(0, std::ssize(file->bytes()) - place.offset);
    const auto bytes = file->bytes().subspan(place.offset, size);
    require(place.offset % kCacheLine == 0 && checksum(bytes) == place.checksum, "a file of the cache is damaged");
    return std::make_shared<Entry>(std::string(data.text()), bytes, file);
  });
  return read;
}

}  // namespace pineon
