"""Rewrites of a graph whose shapes are known. Each keeps the results, to rounding."""

from __future__ import annotations

from pineon.compiler.passes.activations import recognize_activations
from pineon.compiler.passes.attention import fuse_attention, read_heads_in_place
from pineon.compiler.passes.constants import fold_constants
from pineon.compiler.passes.dilation import restore_dilation
from pineon.compiler.passes.epilogue import fuse_clamps, fuse_epilogues, fuse_leaky_inputs
from pineon.compiler.passes.layout import move_channels_last
from pineon.compiler.passes.means import take_means_early
from pineon.compiler.passes.padding import fuse_padding, shorten_residuals
from pineon.compiler.passes.phases import join_phases
from pineon.compiler.passes.planes import write_planes_early
from pineon.compiler.passes.products import keep_weights_narrow, share_quantized_rows
from pineon.compiler.passes.rows import compute_wanted_rows
from pineon.compiler.passes.scaling import fold_input_scaling
from pineon.compiler.passes.shuffle import fold_channel_shuffles
from pineon.compiler.passes.siblings import join_siblings
from pineon.compiler.passes.upsampling import convolve_before_upsampling
from pineon.compiler.passes.views import drop_idle_transposes, simplify_views, unflatten_softmax
from pineon.compiler.rewriting import Editor


def optimize(g: Editor, half: bool) -> None:
    restore_dilation(g)
    if g.has("QuantizeLinear", "DequantizeLinear"):
        from pineon.compiler.passes.quantize import fuse_quantized

        fuse_quantized(g)
        keep_weights_narrow(g)
    fold_constants(g)
    share_quantized_rows(g)
    recognize_activations(g)
    unflatten_softmax(g)
    fuse_attention(g)
    move_channels_last(g)
    read_heads_in_place(g)
    drop_idle_transposes(g)
    simplify_views(g)
    fold_channel_shuffles(g)
    fuse_padding(g)
    fuse_epilogues(g)
    fold_input_scaling(g, half=half)
    convolve_before_upsampling(g)
    fuse_clamps(g)
    take_means_early(g)
    join_phases(g)
    fuse_leaky_inputs(g)
    compute_wanted_rows(g)
    join_siblings(g, half=half)
    shorten_residuals(g)
    if half:
        from pineon.compiler.passes.precision import use_half_precision

        use_half_precision(g)
    write_planes_early(g)
