<launch>
  <arg name="params" default="$(find-pkg-share vfc_gpis_ros)/config/automatic.yaml" description="A parameter file"/>
  <arg name="world_frame" default="" description="The frame of the map, if not as in the parameter file"/>
  <arg name="resolution" default="" description="The cell size in metres, if not as in the parameter file"/>
  <arg name="track" default="false" description="Whether the map is fixed to what vfc_node tracks"/>
  <arg name="use_sim_time" default="false" description="Whether time comes from /clock"/>
  <arg name="rviz" default="false" description="Whether to open RViz"/>
  <arg name="points" default="points" description="PointCloud2 from a camera or lidar"/>
  <arg name="depth" default="depth/image" description="Depth Image or CompressedImage"/>
  <arg name="depth_info" default="depth/camera_info" description="CameraInfo of the depth"/>
  <arg name="mask" default="mask" description="Image whose non-zero pixels are the object"/>
  <arg name="contacts" default="contacts" description="PointCloud2 of contacts"/>
  <arg name="wrench" default="wrench" description="WrenchStamped from a fingertip"/>

  <!-- An argument that is left out must not override the file. XML has no optional parameter,
       so its rule repeats the one for use_sim_time. -->
  <let name="clock_rule" value="use_sim_time:=$(var use_sim_time)"/>
  <let name="frame_rule" value="$(var clock_rule)"/>
  <let name="frame_rule" value="world_frame:=$(var world_frame)" if="$(eval 'bool(&quot;$(var world_frame)&quot;)')"/>
  <let name="resolution_rule" value="$(var clock_rule)"/>
  <let name="resolution_rule" value="resolution:=$(var resolution)" if="$(eval 'bool(&quot;$(var resolution)&quot;)')"/>
  <let name="track_rule" value="$(var clock_rule)"/>
  <let name="track_rule" value="tracked:=true" if="$(var track)"/>

  <node pkg="vfc_gpis_ros" exec="gpis_node" name="gpis" output="screen"
        ros_args="--params-file $(var params) -p $(var clock_rule) -p $(var frame_rule) -p $(var resolution_rule) -p $(var track_rule)">
    <remap from="points" to="$(var points)"/>
    <remap from="depth/image" to="$(var depth)"/>
    <remap from="depth/camera_info" to="$(var depth_info)"/>
    <remap from="mask" to="$(var mask)"/>
    <remap from="contacts" to="$(var contacts)"/>
    <remap from="wrench" to="$(var wrench)"/>
  </node>
  <include file="$(find-pkg-share vfc_gpis_ros)/launch/rviz.launch.xml" if="$(var rviz)"/>
</launch>
