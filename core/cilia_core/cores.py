"""How many cores this process may use."""

import cv2


def available_cores() -> int:
    """OpenCV's count, since it honours both CPU affinity and a container's quota."""
    return cv2.getNumberOfCPUs()
