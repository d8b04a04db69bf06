<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS gives a process 512 KB of shared memory to send through. A larger message overruns it:
     a best-effort publisher loses the message, and a reliable one stalls all its topics until it has
     sent it again. This adds 64 MB. It also asks for a UDP receive buffer that holds a few
     images, which Linux grants up to net.core.rmem_max.
     Name this file in the driver's FASTRTPS_DEFAULT_PROFILES_FILE, or from Kilted on in
     FASTDDS_DEFAULT_PROFILES_FILE. -->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_shared_memory</transport_id>
        <type>SHM</type>
        <segment_size>67108864</segment_size>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="large_messages" is_default_profile="true">
      <rtps>
        <listenSocketBufferSize>4194304</listenSocketBufferSize>
        <userTransports>
          <transport_id>large_shared_memory</transport_id>
        </userTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
