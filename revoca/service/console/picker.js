// Where files come from: the camera, where the run can use one, and the file chooser.

import { Camera, whyNoCamera } from "./camera.js";
import { fromTemplate, oneAtATime, onFiles } from "./dom.js";

// Some systems do not count HEIC among "image/*".
const PICTURES = "image/*,.heic,.heif";

export function takesVectors(run) {
  return run.scheme === "vectors";
}

/** Whether each file is one sample, as a picture from the camera is. */
export function takesWholePictures(run) {
  return !takesVectors(run) && !run.parts.length;
}

/**
 * `take` gets the files. `several` allows more than one sample. `isReady` may refuse before any is picked.
 * Gives the element, and `pick`, which does what its main button does.
 */
export function picker(run, left, { take, several, isReady = () => true }) {
  const { root, viewfinder, video, state, hint, shutter, choose, controls, flip, stop, files } =
    fromTemplate("picker");
  const camera = new Camera(video, () => showCamera("The camera was disconnected."));
  const hasCamera = takesWholePictures(run) && !whyNoCamera();

  function showCamera(whyOff = "The camera is off.") {
    if (!camera.isOn && controls.contains(document.activeElement)) shutter.focus();
    video.hidden = controls.hidden = !camera.isOn;
    viewfinder.classList.toggle("on", camera.isOn);
    state.textContent = camera.isOn ? "The camera is on." : whyOff;
    shutter.textContent = camera.isOn ? "Take a picture" : "Start the camera";
    shutter.classList.toggle("primary", camera.isOn);
  }

  async function turnOn(start) {
    state.textContent = "Waiting for the camera…";
    try {
      await start();
      flip.hidden = !(await camera.hasOtherSide());
      showCamera();
    } catch (error) {
      showCamera(`${error.message} You can still choose files.`);
    }
  }

  async function useCamera() {
    if (!camera.isOn) return turnOn(() => camera.start());
    const picture = isReady() && (await camera.takePicture());
    if (picture && !left.aborted) await takeOnce([picture]);
  }

  // Files have a guard of their own, so that they work while the browser asks about the camera.
  const withCamera = oneAtATime((work) => work(), shutter, flip);
  const takeOnce = oneAtATime(take, choose);
  shutter.addEventListener("click", () => withCamera(useCamera));
  flip.addEventListener("click", () => withCamera(() => turnOn(() => camera.flip())));
  stop.addEventListener("click", () => {
    camera.stop();
    showCamera();
  });
  choose.addEventListener("click", () => isReady() && files.click());
  onFiles(files, takeOnce);
  left.addEventListener("abort", () => camera.stop());

  files.accept = takesVectors(run) ? ".npy" : PICTURES;
  files.multiple = several || run.parts.length > 0;
  choose.textContent = files.multiple ? "Choose files" : "Choose a file";
  viewfinder.hidden = shutter.hidden = !hasCamera;
  hint.hidden = hasCamera;
  hint.textContent = hasCamera ? "" : insteadOfCamera(run, several);
  showCamera();
  return { root, pick: () => (camera.isOn ? shutter : choose).click() };
}

function insteadOfCamera(run, several) {
  if (takesVectors(run)) {
    const what = several ? ".npy files, with a vector in each row" : "a .npy file with one vector";
    return `This run takes vectors. Choose ${what}.`;
  }
  if (!run.parts.length) return `${whyNoCamera()} You can still choose files.`;
  return (
    `This run takes cropped parts: ${run.parts.join(", ")}. Choose a file for each part, with the part in ` +
    `its name, such as 1-${run.parts[0]}.png.${several ? " Each part’s first file belongs to sample 1." : ""}`
  );
}
