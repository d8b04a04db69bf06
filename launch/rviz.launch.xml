<launch>
  <arg name="params" default="$(find-pkg-share vfc_gpis_ros)/config/automatic.yaml" description="A parameter file"/>
  <arg name="use_sim_time" default="" description="Whether time comes from /clock, if not as in the parameter file"/>

  <let name="given" value=""/>
  <let name="given" value="$(var given) use_sim_time: $(var use_sim_time)," if="$(eval 'bool(&quot;$(var use_sim_time)&quot;)')"/>

  <node pkg="rviz2" exec="rviz2" args="-d $(find-pkg-share vfc_gpis_ros)/config/vfc_gpis.rviz">
    <param from="$(var params)"/>
    <param from="$(find-pkg-share vfc_gpis_ros)/launch/arguments.yaml.in" allow_substs="true"/>
  </node>
</launch>
