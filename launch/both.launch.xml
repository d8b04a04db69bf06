<launch>
  <arg name="rviz" default="false" description="Whether to open RViz"/>

  <include file="$(find-pkg-share vfc_gpis_ros)/launch/gpis.launch.xml"/>
  <include file="$(find-pkg-share vfc_gpis_ros)/launch/vfc.launch.xml"/>
  <include file="$(find-pkg-share vfc_gpis_ros)/launch/rviz.launch.xml" if="$(var rviz)"/>
</launch>
