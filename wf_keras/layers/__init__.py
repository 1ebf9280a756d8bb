"""Keras layers. Importing this module registers every class that a saved model needs."""

from wf_keras.layers import fine_tuning, regridding  # noqa: F401  Saved models need their classes.
from wf_keras.layers.batch_normalization import BatchNormalization
from wf_keras.layers.camera_motion import CameraMotion
from wf_keras.layers.camera_motion_pooling import CameraMotionPooling
from wf_keras.layers.channel_normalization import ChannelNormalization
from wf_keras.layers.event_flow import EventFlow
from wf_keras.layers.event_volume import EventVolume
from wf_keras.layers.flow_compensation import FlowCompensation
from wf_keras.layers.image_recovery import ImageRecovery
from wf_keras.layers.landmark_regressor import LandmarkRegressor
from wf_keras.layers.metadata import ClipSettings, EventSettings, Labels
from wf_keras.layers.motion_energy import MotionEnergy
from wf_keras.layers.temporal_normalization import TemporalNormalization
from wf_keras.layers.token_pooling import AppearancePooling, MotionPooling
from wf_keras.layers.transformer import KeyFrameTokens, TransformerBlock
from wf_keras.layers.window_average import GlobalWindowAverage3D
from wf_keras.layers.world_conv import WorldConv3D
from wf_keras.layers.world_flow import WorldFlow
from wf_keras.layers.world_pooling import WorldAveragePool3D, WorldMaxPool3D
from wf_keras.layers.world_wrapper import WorldWrapper

__all__ = [
    "AppearancePooling",
    "BatchNormalization",
    "CameraMotion",
    "CameraMotionPooling",
    "ChannelNormalization",
    "ClipSettings",
    "EventFlow",
    "EventSettings",
    "EventVolume",
    "FlowCompensation",
    "GlobalWindowAverage3D",
    "ImageRecovery",
    "KeyFrameTokens",
    "Labels",
    "LandmarkRegressor",
    "MotionEnergy",
    "MotionPooling",
    "TemporalNormalization",
    "TransformerBlock",
    "WorldAveragePool3D",
    "WorldConv3D",
    "WorldFlow",
    "WorldMaxPool3D",
    "WorldWrapper",
]
