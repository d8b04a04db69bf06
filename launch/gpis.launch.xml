<launch>
  <arg name="params" default="$(find-pkg-share vfc_gpis_ros)/config/automatic.yaml" description="A parameter file"/>
  <arg name="world_frame" default="" description="The frame of the map, if not as in the parameter file"/>
  <arg name="resolution" default="" description="The cell size in metres, if not as in the parameter file"/>
  <arg name="track" default="" description="Whether the map is fixed to what vfc_node tracks, if not as in the parameter file"/>
  <arg name="use_sim_time" default="" description="Whether time comes from /clock, if not as in the parameter file"/>
  <arg name="rviz" default="false" description="Whether to open RViz"/>
  <arg name="points" default="points" description="PointCloud2 from a camera or lidar"/>
  <arg name="depth" default="depth/image" description="Depth Image or CompressedImage"/>
  <arg name="depth_info" default="depth/camera_info" description="CameraInfo of the depth"/>
  <arg name="mask" default="mask" description="Image whose non-zero pixels are the object"/>
  <arg name="contacts" default="contacts" description="PointCloud2 of contacts"/>
  <arg name="wrench" default="wrench" description="WrenchStamped from a fingertip"/>

  <!-- An argument that is left out must not override the file, and a missing file must not be
       passed over with a warning. -->
  <let name="given" value=""/>
  <let name="given" value="$(var given) use_sim_time: $(var use_sim_time)," if="$(eval 'bool(&quot;$(var use_sim_time)&quot;)')"/>
  <let name="given" value="$(var given) world_frame: $(var world_frame)," if="$(eval 'bool(&quot;$(var world_frame)&quot;)')"/>
  <let name="given" value="$(var given) resolution: $(var resolution)," if="$(eval 'bool(&quot;$(var resolution)&quot;)')"/>
  <let name="given" value="$(var given) tracked: $(var track)," if="$(eval 'bool(&quot;$(var track)&quot;)')"/>
  <let name="params_exists" value="$(eval 'open(&quot;$(var params)&quot;).close()')"/>

  <node pkg="vfc_gpis_ros" exec="gpis_node" name="gpis" output="screen">
    <param from="$(var params)"/>
    <param from="$(find-pkg-share vfc_gpis_ros)/launch/arguments.yaml.in" allow_substs="true"/>
    <remap from="points" to="$(var points)"/>
    <remap from="depth/image" to="$(var depth)"/>
    <remap from="depth/camera_info" to="$(var depth_info)"/>
    <remap from="mask" to="$(var mask)"/>
    <remap from="contacts" to="$(var contacts)"/>
    <remap from="wrench" to="$(var wrench)"/>
  </node>
  <include file="$(find-pkg-share vfc_gpis_ros)/launch/rviz.launch.xml" if="$(var rviz)"/>
</launch>
