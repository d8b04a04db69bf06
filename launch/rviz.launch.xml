<launch>
  <arg name="use_sim_time" default="false" description="Whether time comes from /clock"/>

  <node pkg="rviz2" exec="rviz2" args="-d $(find-pkg-share vfc_gpis_ros)/config/vfc_gpis.rviz">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
