<launch>
  <arg name="bag" description="The bag to play"/>
  <arg name="rate" default="1.0" description="How fast to play it"/>
  <arg name="rviz" default="true" description="Whether to open RViz"/>

  <group>
    <include file="$(find-pkg-share vfc_gpis_ros)/launch/both.launch.xml">
      <arg name="use_sim_time" value="true"/>
    </include>
  </group>

  <!-- The first start compiles for longer than many bags last. A node offers its services only
       when it is ready, so a call that changes nothing waits for each. -->
  <let name="play" value='ros2 service call vfc/reset std_srvs/srv/Trigger >/dev/null &amp;&amp;
                          ros2 service call gpis/freeze std_srvs/srv/SetBool >/dev/null &amp;&amp;
                          exec ros2 bag play "$0" --rate "$1" --delay 2 --clock'/>
  <!-- Without room for its images, the player's /tf falls seconds behind them. -->
  <let name="profile" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share vfc_gpis_ros)/config/fastdds.xml)"/>
  <executable name="bag" cmd="bash -c $(var play) $(var bag) $(var rate)" output="screen">
    <env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(var profile)"/>
    <env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(env FASTDDS_DEFAULT_PROFILES_FILE $(var profile))"/>
  </executable>
</launch>
