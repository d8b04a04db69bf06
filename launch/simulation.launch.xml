<launch>
  <arg name="touches" default="30" description="How many planned touches the finger makes"/>
  <arg name="rviz" default="true" description="Whether to open RViz"/>

  <node pkg="vfc_gpis_ros" exec="sim_node" name="sim" output="screen">
    <param name="touches" value="$(var touches)"/>
    <remap from="next_touches" to="gpis/next_touches"/>
  </node>
  <group>
    <include file="$(find-pkg-share vfc_gpis_ros)/launch/both.launch.xml">
      <arg name="params" value="$(find-pkg-share vfc_gpis_ros)/config/simulation.yaml"/>
    </include>
  </group>
</launch>
