"""From a camera frame to a model's input, and from its boxes back to the frame."""

from pineon.image.placement import Placement
from pineon.image.preparation import Preparer, prepare
from pineon.image.suppression import nms

__all__ = ["Placement", "Preparer", "nms", "prepare"]
