<launch>
  <arg name="rviz" default="true" description="Whether to open RViz, whose Publish Point tool picks the object"/>

  <group>
    <include file="$(find-pkg-share vfc_gpis_ros)/launch/vfc.launch.xml">
      <arg name="track" value="true"/>
    </include>
  </group>
  <group>
    <include file="$(find-pkg-share vfc_gpis_ros)/launch/gpis.launch.xml">
      <arg name="track" value="true"/>
      <arg name="world_frame" value="tracked"/>
      <arg name="mask" value="vfc/mask"/>
    </include>
  </group>
</launch>
