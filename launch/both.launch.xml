<launch>
  <include file="$(find-pkg-share vfc_gpis_ros)/launch/gpis.launch.xml"/>
  <include file="$(find-pkg-share vfc_gpis_ros)/launch/vfc.launch.xml"/>
</launch>
