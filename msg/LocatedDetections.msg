std_msgs/Header header         # That of the Detection2DArray
string camera
LocatedDetection[] detections  # In the same order
