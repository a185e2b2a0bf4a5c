# Where one prompted object is, as of one frame.

string MATCHED="matched"      # Confirmed against the map.
string TELEMETRY="telemetry"  # Not confirmed against the map; the reason says why.
string AMBIGUOUS="ambiguous"  # The words fit several objects; the position is the likeliest one's.
string NONE="none"            # No position; the reason says why.

string FIRST="first"          # The answer to the prompt. Each prompt gets exactly one.
string TRACKED="tracked"      # The object was seen in this frame.
string LOST="lost"            # It is no longer seen; the position is the last known one.
string CANCELLED="cancelled"  # It is no longer followed; the position is the last known one.

std_msgs/Header header  # The frame's. Without a frame: the time of the answer, and no frame_id.
string id               # The prompt's.
string text             # The prompt's words.
string status           # MATCHED, TELEMETRY, AMBIGUOUS or NONE.
string state            # FIRST, TRACKED, LOST or CANCELLED.
string reason
bool simulated          # The picture is a simulator's, or the map is the generated town's.

Position position       # The object's; all NaN when the status is NONE.
float64[] velocity_m_s  # Empty for an object that stands; else east and north.
float64 confidence      # That the right object was chosen, from 0 to 1.
float64[] bounds        # Empty, or the object's box on the map: west, south, east, north.
LatLon[] outline        # The object's outline on the map.
float64[] frame_point   # Empty, or where the frame shows the object: x, y in pixels.
float64[] frame_box     # Empty, or the object's box in the frame: x0, y0, x1, y1 in pixels.
Candidate[] candidates

Position camera         # The camera's own; all NaN unless the frame was matched to the map.
float64 disagreement_m  # Between the map match and the telemetry's ray-cast; NaN without both.
