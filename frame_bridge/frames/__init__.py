"""Rotations, axis conventions and geodesy.

The functions here take one value or a batch: arrays of shape (..., 3), (..., 4) or (..., 3, 3).
Quaternions are Hamilton's, in w, x, y, z order. Latitude and longitude are in degrees, and all
else is in SI units and radians.

Each wraps a formula that the bridge itself runs on. Those take tuples of components, which are
floats or arrays, so each serves one value at the speed of ``math`` and a million at numpy's.
"""

from frame_bridge.frames import (
    attitude,
    axes,
    earth,
    geoid,
    local,
    rotation,
    sensors,
    vehicle,
)
from frame_bridge.frames.batch import batched

ecef_from_geodetic = batched(earth.ecef_from_geodetic)
geodetic_from_ecef = batched(earth.geodetic_from_ecef)
geocentric_latitude = batched(earth.geocentric_latitude)
radii_of_curvature = batched(earth.radii_of_curvature)
enu_axes_at = batched(earth.enu_axes_at)

undulation_m = batched(geoid.undulation_m)

enu_from_geodetic = batched(local.enu_from_geodetic)
geodetic_from_enu = batched(local.geodetic_from_enu)
px4_local_from_geodetic = batched(local.px4_local_from_geodetic)
geodetic_from_px4_local = batched(local.geodetic_from_px4_local)
flat_enu_from_geodetic = batched(local.flat_enu_from_geodetic)
geodetic_from_flat_enu = batched(local.geodetic_from_flat_enu)
flat_error_m = batched(local.flat_error_m)
earth_rotation_angle = batched(local.earth_rotation_angle)
eci_from_ecef = batched(local.eci_from_ecef)
ecef_from_eci = batched(local.ecef_from_eci)
magnetic_declination = batched(local.magnetic_declination)

enu_from_ned = batched(axes.enu_from_ned)
ned_from_enu = batched(axes.enu_from_ned)
flu_from_frd = batched(axes.flu_from_frd)
frd_from_flu = batched(axes.flu_from_frd)
enu_flu_attitude = batched(axes.enu_flu_attitude)
ned_frd_attitude = batched(axes.enu_flu_attitude)

multiply = batched(rotation.multiply)
invert = batched(rotation.invert)
rotate = batched(rotation.rotate)
slerp = batched(rotation.slerp)
matrix_from_quaternion = batched(rotation.to_matrix)
quaternion_from_rotation_vector = batched(rotation.from_rotation_vector)
rotation_vector_from_quaternion = batched(rotation.to_rotation_vector)

quaternion_from_euler = batched(attitude.quaternion_from_euler)
euler_from_quaternion = batched(attitude.euler_from_quaternion)
quaternion_from_matrix = batched(attitude.quaternion_from_matrix)
normalise = batched(attitude.normalise)
orthogonalise = batched(attitude.orthogonalise)
wrap_angle = batched(attitude.wrap_angle)
xyzw_from_wxyz = batched(attitude.xyzw_from_wxyz)
wxyz_from_xyzw = batched(attitude.wxyz_from_xyzw)
jpl_from_hamilton = batched(attitude.jpl_from_hamilton)
hamilton_from_jpl = batched(attitude.hamilton_from_jpl)
body_rates_from_euler_rates = batched(attitude.body_rates_from_euler_rates)
euler_rates_from_body_rates = batched(attitude.euler_rates_from_body_rates)
propagate = batched(attitude.propagate)
earth_rate_ned = batched(attitude.earth_rate_ned)
transport_rate_ned = batched(attitude.transport_rate_ned)

heading_frame = batched(vehicle.heading_frame)
runway_from_ned = batched(vehicle.runway_from_ned)
ned_from_runway = batched(vehicle.ned_from_runway)
specific_force_frd = batched(vehicle.specific_force_frd)
acceleration_ned = batched(vehicle.acceleration_ned)
speed_course_climb = batched(vehicle.speed_course_climb)
path_frame = batched(vehicle.path_frame)
airspeed_attack_sideslip = batched(vehicle.airspeed_attack_sideslip)
wind_frame = batched(vehicle.wind_frame)
air_velocity_frd = batched(vehicle.air_velocity_frd)
wind_triangle = batched(vehicle.wind_triangle)
gimbal_attitude = batched(vehicle.gimbal_attitude)
gimbal_joints = batched(vehicle.gimbal_joints)

imu_at = batched(sensors.imu_at)
body_from_antenna = batched(sensors.body_from_antenna)
camera_matrix = batched(sensors.camera_matrix)
rotate_covariance = batched(sensors.rotate_covariance)
