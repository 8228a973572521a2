# One click on a target. The fields are those of GeolocatePixel.
string camera
builtin_interfaces/Time stamp
float64 u
float64 v
uint32 width
uint32 height
bool rectified
