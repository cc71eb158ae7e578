// Of the interface's options, those that mean something to pineon.
#pragma once
#include <atomic>
#include <map>
#include <string>

namespace pineon::ort {

struct Environment {};

struct SessionOptions {
  int threads = 0;
  bool profiles = false;
  std::map<std::string, std::string> entries;
};

struct RunOptions {
  std::atomic<bool> terminates = false;
};

}  // namespace pineon::ort
