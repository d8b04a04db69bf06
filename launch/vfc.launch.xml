<launch>
  <arg name="params" default="$(find-pkg-share vfc_gpis_ros)/config/automatic.yaml" description="A parameter file"/>
  <arg name="track" default="false" description="Whether to track an object or the scene"/>
  <arg name="wait_for_pick" default="false" description="Whether to track nothing until a mask or a click"/>
  <arg name="use_sim_time" default="false" description="Whether time comes from /clock"/>
  <arg name="image" default="image" description="Colour or grey Image or CompressedImage"/>
  <arg name="camera_info" default="camera_info" description="CameraInfo of the image"/>
  <arg name="depth" default="depth/image" description="Depth Image or CompressedImage"/>
  <arg name="depth_info" default="depth/camera_info" description="CameraInfo of the depth"/>
  <arg name="mask" default="mask" description="Image whose non-zero pixels are the object"/>
  <arg name="matches" default="matches" description="PointCloud2 of another matcher's output"/>

  <!-- An argument that is left out must not override the file: see gpis.launch.xml. -->
  <let name="clock_rule" value="use_sim_time:=$(var use_sim_time)"/>
  <let name="track_rule" value="$(var clock_rule)"/>
  <let name="track_rule" value="track:=true" if="$(var track)"/>
  <let name="pick_rule" value="$(var clock_rule)"/>
  <let name="pick_rule" value="wait_for_pick:=true" if="$(var wait_for_pick)"/>

  <node pkg="vfc_gpis_ros" exec="vfc_node" name="vfc" output="screen"
        ros_args="--params-file $(var params) -p $(var clock_rule) -p $(var track_rule) -p $(var pick_rule)">
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth/image" to="$(var depth)"/>
    <remap from="depth/camera_info" to="$(var depth_info)"/>
    <remap from="mask" to="$(var mask)"/>
    <remap from="matches" to="$(var matches)"/>
  </node>
</launch>
