<launch>
  <arg name="params" default="$(find-pkg-share vfc_gpis_ros)/config/automatic.yaml" description="A parameter file"/>
  <arg name="track" default="" description="Whether to track an object or the scene, if not as in the parameter file"/>
  <arg name="wait_for_pick" default="" description="Whether to track nothing until a mask or a click, if not as in the parameter file"/>
  <arg name="use_sim_time" default="" description="Whether time comes from /clock, if not as in the parameter file"/>
  <arg name="image" default="image" description="Colour or grey Image or CompressedImage"/>
  <arg name="camera_info" default="camera_info" description="CameraInfo of the image"/>
  <arg name="depth" default="depth/image" description="Depth Image or CompressedImage"/>
  <arg name="depth_info" default="depth/camera_info" description="CameraInfo of the depth"/>
  <arg name="mask" default="mask" description="Image whose non-zero pixels are the object"/>
  <arg name="matches" default="matches" description="PointCloud2 of another matcher's output"/>

  <!-- As in gpis.launch.xml. -->
  <let name="given" value=""/>
  <let name="given" value="$(var given) use_sim_time: $(var use_sim_time)," if="$(eval 'bool(&quot;$(var use_sim_time)&quot;)')"/>
  <let name="given" value="$(var given) track: $(var track)," if="$(eval 'bool(&quot;$(var track)&quot;)')"/>
  <let name="given" value="$(var given) wait_for_pick: $(var wait_for_pick)," if="$(eval 'bool(&quot;$(var wait_for_pick)&quot;)')"/>
  <let name="params_exists" value="$(eval 'open(&quot;$(var params)&quot;).close()')"/>

  <node pkg="vfc_gpis_ros" exec="vfc_node" name="vfc" output="screen">
    <param from="$(var params)"/>
    <param from="$(find-pkg-share vfc_gpis_ros)/launch/arguments.yaml.in" allow_substs="true"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth/image" to="$(var depth)"/>
    <remap from="depth/camera_info" to="$(var depth_info)"/>
    <remap from="mask" to="$(var mask)"/>
    <remap from="matches" to="$(var matches)"/>
  </node>
</launch>
