#include "operators/common/epilogue.hpp"

#include <cmath>

namespace pineon {
namespace {

std::optional<GemmActivation::Function> in_registers(std::string_view function) {
  constexpr std::string_view kNames[] = {"none", "relu", "prelu", "hard_swish"};
  const auto found = std::ranges::find(kNames, function);
  return found == std::end(kNames) ? std::nullopt : std::optional(GemmActivation::Function(found - kNames));
}

}  // namespace

Epilogue::Epilogue(const Signature& signature, const Attributes& attributes, Kernel own)
    : element_bytes_(size_of(signature.outputs[0].dtype)), has_residual_(signature.inputs.size() > 1) {
  const TensorType& output = signature.outputs[0];
  range_.low = settings_.low = attributes.real("low", -INFINITY);
  range_.high = settings_.high = attributes.real("high", INFINITY);
  if (output.dtype != DType::f32 && output.dtype != DType::f16) {
    range_.input_zero = attributes.integer("input_zero");
    range_.output_zero = attributes.integer("output_zero");
    range_.raw = output.dtype == DType::i32;
    require(range_.low >= -128 && range_.high <= 255, "an 8-bit layer's clamp is not in 8 bits");
    require(!attributes.array("weights").data || attributes.has("multipliers") != range_.raw,
            "a layer has multipliers unless it gives its sums");
    return;
  }
  const std::string function = attributes.text("function", "none"), residual = attributes.text("residual", "none");
  require(has_residual_ ? residual == "before" || residual == "after" : residual == "none",
          "a residual is added before or after the function, and is the second input");
  settings_.residual_first = residual == "before";
  settings_.scale = attributes.real("scale", 1);
  settings_.shift = attributes.real("shift", 0);
  if (function == "prelu") {
    constexpr Index kWidestPanel = 16;
    const auto* slopes = static_cast<const float*>(attributes.elements("slopes", DType::f32, output.channels()));
    slopes_.assign(slopes, slopes + output.channels());
    slopes_.resize(slopes_.size() + kWidestPanel);
  }
  const bool is_scaled = settings_.scale != 1 || settings_.shift != 0, only_clamps = function == "none" && !is_scaled;
  if (const auto cheap = in_registers(function); cheap && own == Kernel::is_gemm && !only_clamps)
    activation_ = {*cheap, settings_.residual_first, is_scaled, settings_.scale, settings_.shift};
  const bool clamps = settings_.low > -INFINITY || settings_.high < INFINITY;
  const Kernel needed = has_residual_ ? Kernel::adds_and_clamps : clamps ? Kernel::clamps : Kernel::does_nothing;
  if (activation_ || (only_clamps && own >= needed)) {
    kernel_adds_residual_ = has_residual_;
  } else {
    kernel_ = &choose_variant<EpilogueKernel>(output.dtype, function);
    range_.low = -INFINITY, range_.high = INFINITY;
  }
  require(!has_residual_ || signature.inputs[1].channels() == output.channels() ||
              (own == Kernel::is_gemm && kernel_adds_residual_),
          "this layer's residual must have all its channels");
}

void Epilogue::add_to(Operator::Traits& traits, const TensorType& output) const {
  constexpr double kActivationCyclesPerByte = 0.15;
  if (activation_) traits.cycles += kActivationCyclesPerByte * output.bytes();
  if (!kernel_) return;
  traits.kernels.push_back(&kernel_->id);
  traits.cycles += double(kernel_->cycles_per_element) * output.elements();
}

Epilogue::Batch::Batch(const Epilogue& epilogue, const Call& call, Range channels)
    : epilogue_(epilogue),
      call_(call),
      pending_{nullptr,
               nullptr,
               call.outputs[0].pixel_stride,
               epilogue.has_residual_ ? call.inputs[1].pixel_stride : 0,
               0,
               channels.size(),
               epilogue.slopes(channels.begin),
               &epilogue.settings_},
      channel_offset_(channels.begin * epilogue.element_bytes_) {}

void Epilogue::Batch::append(Index row, Index x, Index pixels) {
  constexpr Index kHotBytes = 2048;
  std::byte* values = call_.outputs[0].pixel(row, x) + channel_offset_;
  const std::byte* residual = epilogue_.has_residual_ ? call_.inputs[1].pixel(row, x) + channel_offset_ : nullptr;
  if (pending_.pixels && (values - pending_.values != pending_.pixels * pending_.value_stride ||
                          residual - pending_.residual != pending_.pixels * pending_.residual_stride))
    flush();
  if (pending_.pixels == 0) pending_.values = values, pending_.residual = residual;
  pending_.pixels += pixels;
  if (pending_.pixels * pending_.channels * epilogue_.element_bytes_ >= kHotBytes) flush();
}

void Epilogue::Batch::flush() {
  if (pending_.pixels) epilogue_.kernel_->run(pending_);
  pending_.pixels = 0;
}

}  // namespace pineon
