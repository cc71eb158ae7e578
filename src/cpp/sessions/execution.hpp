// One run of a model: its programs in turn, and the branches and loops between them.
#pragma once
#include "base/mixing.hpp"
#include "pineon/session.hpp"

namespace pineon {

// What a call works in. It is kept for the next, so that a small model allocates nothing but its outputs.
struct Frame {
  struct Place {
    Value value;
    Value target;  // the caller's array for an output
    bool grows = false;
    Index room = 0;
    bool may_grow_in_place = false;
  };

  // Room for a tensor, in the block that it had if nothing else refers to that.
  static void allocate(Value& value, const TensorType& type);

  Value& operator[](Name name) { return places[name].value; }

  std::vector<Place> places;  // by name
  std::vector<std::pair<std::shared_ptr<Variant>, size_t>> path;
  std::vector<int64_t> symbols;
  std::vector<Buffer> buffers;
};

// The keys of one call's random operators. Each body, and so each turn of a loop, gets new ones.
struct Randomness {
  uint64_t key, count;
};

// Throws the error for a caller's array that cannot take this output.
void check_target(const Model& model, Name name, const Frame::Place& place, const TensorType& type);

class Execution {
 public:
  Execution(Model& model, Frame& frame, Host& host, Workspaces& workspaces, std::vector<Fitted>* timings,
            std::optional<Randomness> randomness)
      : model_(model),
        frame_(frame),
        host_(host),
        workspaces_(workspaces),
        timings_(timings),
        randomness_(randomness) {}

  // A root's first program for the frame's tensors, which the host compiles if need be. Null if it declines.
  Fitted enter(Root& root);

  // From that program to the outputs.
  void run(Fitted first);

 private:
  Fitted fitted(Part& part);
  std::shared_ptr<const Fit> fit_of(Variant& variant);
  Fitted compiled(Part& part);

  void run_from(Fitted fitted, bool is_outermost);
  void run_program(Fitted& fitted, bool is_outermost);
  void place_output(const Variant::Output& output, const TensorType& type, bool is_outermost);
  void trim(const Variant& variant, const Variant::Trim& trim);

  void run_body(const std::shared_ptr<Variant>& variant, const Variant::Body& body, std::vector<Value>& results);
  void run_branch(const std::shared_ptr<Variant>& variant, const Variant::Control& branch);
  void run_loop(const std::shared_ptr<Variant>& variant, const Variant::Control& loop);
  void begin_turn(const Variant::Control& loop);
  void spend(const Usage& more);
  void renew_random_keys();
  const Value& existing(Name name);

  Model& model_;
  Frame& frame_;
  Host& host_;
  Workspaces& workspaces_;
  std::vector<Fitted>* const timings_;
  std::optional<Randomness> randomness_;
  Root* root_ = nullptr;
  int64_t turns_ = 0;
  Usage spent_;  // once there is a loop, whose turns add up
  double unwatched_cycles_ = 0;
};

// The start of a RunError's details: its kind, and then so many fields.
DataWriter error_details(const char* kind, size_t fields);
DataWriter& write_type(DataWriter& data, const TensorType& type);

}  // namespace pineon
