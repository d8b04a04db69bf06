<?xml version="1.0"?>
<package format="3">
  <name>vfc_gpis_ros</name>
  <version>0.1.0</version>
  <description>Gaussian Process Implicit Surfaces and Vector Field Consensus for ROS 2</description>
  <maintainer email="maintainers@users.noreply.vfcgpisros.example">vfc_gpis_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
