"""From a frame and a prompt to a fix. Tracking uses only what is exported here."""

from mopt_ros.locate.answer import Answer
from mopt_ros.locate.fix import Candidate, Fix, Position, Status
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.locator import Locator
from mopt_ros.locate.placement import MOVABLE_M, weigh_with_telemetry
from mopt_ros.locate.prompt import Prompt
from mopt_ros.locate.registered_frame import RegisteredFrame
from mopt_ros.locate.report import camera_position, frame_box, position_of
from mopt_ros.registration.alignment import Alignment
from mopt_ros.registration.evidence import Unmatched
from mopt_ros.registration.prior import Prior, PropagatedPose

__all__ = [
    "MOVABLE_M",
    "Alignment",
    "Answer",
    "Candidate",
    "Fix",
    "Frame",
    "Locator",
    "Position",
    "Prior",
    "Prompt",
    "PropagatedPose",
    "RegisteredFrame",
    "Status",
    "Unmatched",
    "camera_position",
    "frame_box",
    "position_of",
    "weigh_with_telemetry",
]
