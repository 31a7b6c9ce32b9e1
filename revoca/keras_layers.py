"""Importing this registers Revoca's layers, so that `keras.saving.load_model` can open its models."""

from dse_tf.crops import Crops
from dse_tf.every_crop import EveryCrop
from dse_tf.stochastic import Stochastic
from fdfnet_tf.layers import LocalBinary, Ordinal
from fdfnet_tf.mirroring import AddMirrorImages, JoinMirrorImages
from revoca_core.nn.augmentation import RandomDistortion
from revoca_core.nn.layers import LocalContrast
from revoca_core.nn.margin import Cosines, MarginLoss
from roi_detector.network.backbone import FusedNormalization
from roi_detector.network.faster_rcnn import FasterRCNN

__all__ = [
    "AddMirrorImages",
    "Cosines",
    "Crops",
    "EveryCrop",
    "FasterRCNN",
    "FusedNormalization",
    "JoinMirrorImages",
    "LocalBinary",
    "LocalContrast",
    "MarginLoss",
    "Ordinal",
    "RandomDistortion",
    "Stochastic",
]
