// A camera that plays in a video element.

const JPEG_QUALITY = 0.92;
const FAILURES = {
  NotAllowedError: "The camera is blocked. Allow it in the browser’s settings for this site.",
  NotFoundError: "No camera was found.",
  NotReadableError: "The camera could not start. Another program may be using it.",
};

/** Null if the browser offers one. */
export function whyNoCamera() {
  if (!window.isSecureContext) return "Browsers offer the camera only over HTTPS or on localhost.";
  return navigator.mediaDevices?.getUserMedia ? null : "This browser offers no camera.";
}

export class Camera {
  #video;
  #onLost;
  #stream = null;
  #facing = "user";
  #stops = 0;

  /** `onLost` is called if the camera is unplugged or its permission is withdrawn. */
  constructor(video, onLost) {
    this.#video = video;
    this.#onLost = onLost;
  }

  get isOn() {
    return this.#stream !== null;
  }

  /** Throws an error whose message can be shown. */
  async start() {
    this.stop();
    const stops = this.#stops;
    try {
      const stream = await navigator.mediaDevices.getUserMedia({
        video: { facingMode: this.#facing, width: { ideal: 1280 }, height: { ideal: 960 } },
      });
      const [track] = stream.getVideoTracks();
      // The screen may have been left while the browser asked for permission.
      if (stops !== this.#stops) return track.stop();
      track.addEventListener("ended", () => {
        this.stop();
        this.#onLost();
      });
      this.#video.classList.toggle("mirrored", track.getSettings().facingMode !== "environment");
      this.#video.srcObject = this.#stream = stream;
      await this.#video.play();
    } catch (error) {
      this.stop();
      throw new Error(FAILURES[error.name] ?? "The camera could not start.");
    }
  }

  stop() {
    this.#stops += 1;
    for (const track of this.#stream?.getTracks() ?? []) track.stop();
    this.#video.srcObject = this.#stream = null;
  }

  /** A browser tells only once the camera is allowed. */
  async hasOtherSide() {
    const devices = await navigator.mediaDevices.enumerateDevices();
    return devices.some((device) => device.getCapabilities?.().facingMode?.includes("environment"));
  }

  flip() {
    this.#facing = this.#facing === "user" ? "environment" : "user";
    return this.start();
  }

  /** The whole frame as a JPEG file, unmirrored. Null if there is no frame yet. */
  async takePicture() {
    const canvas = document.createElement("canvas");
    canvas.width = this.#video.videoWidth;
    canvas.height = this.#video.videoHeight;
    canvas.getContext("2d").drawImage(this.#video, 0, 0);
    const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
    return blob && new File([blob], "camera.jpg", { type: blob.type });
  }
}
