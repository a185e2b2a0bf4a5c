# A frame made small for a viewer, with the objects as that very frame shows them.

std_msgs/Header header  # The frame's. Its stamp names the frame in a prompt.
uint32 width            # Of the published image, in whose pixels the objects are given.
uint32 height
uint8[] jpeg            # At most 1280 pixels wide.
ObjectFix[] objects     # Those that this frame shows.
