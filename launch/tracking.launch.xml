<launch>
  <arg name="rviz" default="true" description="Whether to open RViz, whose Publish Point tool picks the object"/>

  <group>
    <include file="$(dirname)/vfc.launch.xml">
      <arg name="track" value="true"/>
    </include>
  </group>
  <group>
    <include file="$(dirname)/gpis.launch.xml">
      <arg name="track" value="true"/>
      <arg name="world_frame" value="tracked"/>
      <arg name="mask" value="vfc/mask"/>
    </include>
  </group>
  <include file="$(dirname)/rviz.launch.xml" if="$(var rviz)"/>
</launch>
