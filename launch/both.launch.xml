<launch>
  <arg name="rviz" default="false" description="Whether to open RViz"/>

  <include file="$(dirname)/gpis.launch.xml"/>
  <include file="$(dirname)/vfc.launch.xml"/>
  <include file="$(dirname)/rviz.launch.xml" if="$(var rviz)"/>
</launch>
