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
from mopt_ros.registration.prior import Prior, PropagatedPose
from mopt_ros.registration.registrar import Matched
from mopt_ros.registration.telemetry_check import RECENT_CHECKS, TelemetryCheck, expected_prior
from mopt_ros.registration.unmatched import Unmatched

__all__ = [
    "MOVABLE_M",
    "RECENT_CHECKS",
    "Alignment",
    "Answer",
    "Candidate",
    "Fix",
    "Frame",
    "Locator",
    "Matched",
    "Position",
    "Prior",
    "Prompt",
    "PropagatedPose",
    "RegisteredFrame",
    "Status",
    "TelemetryCheck",
    "Unmatched",
    "camera_position",
    "expected_prior",
    "frame_box",
    "position_of",
    "weigh_with_telemetry",
]
