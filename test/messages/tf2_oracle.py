"""Answers look-ups with the real tf2. Run by the system's Python: JSON in, JSON out."""

import json
import sys

import tf2_py
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from rospy import Time


def main():
    buffer, answers = tf2_py.BufferCore(), []
    for action, stamp, parent, child, *numbers in json.load(sys.stdin):
        time = Time(*divmod(stamp, 10**9))
        if action == "lookup":
            try:
                found = buffer.lookup_transform_core(parent, child, time).transform
                shift, turn = found.translation, found.rotation
                answers.append([shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w])
            except tf2_py.TransformException:
                answers.append(None)
            continue
        link = TransformStamped(child_frame_id=child)
        link.header.stamp, link.header.frame_id = time, parent
        link.transform.translation = Vector3(*numbers[:3])
        link.transform.rotation = Quaternion(*numbers[3:])
        (buffer.set_transform_static if action == "static" else buffer.set_transform)(link, "test")
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
