// Says why a video cannot be played.

// Fills in the notice beside the video, and then calls `onTrouble`.
export function explainTrouble(video, onTrouble = () => {}) {
  const show = async () => {
    const notice = video.parentElement.querySelector(".trouble");
    notice.querySelector("p").textContent = await reason(video);
    notice.hidden = false;
    onTrouble();
  };
  if (video.error) show();
  video.addEventListener("error", show);
}

// For the video that a player's clock runs on.
export function installTrouble(video, player) {
  const controls = player.querySelectorAll(":is(button, input, select):not(#copy, #share *)");
  explainTrouble(video, () => controls.forEach((control) => (control.disabled = true)));
}

// A video element does not tell what the server said, so this asks again.
async function reason(video) {
  try {
    const response = await fetch(video.src, { headers: { Range: "bytes=0-0" }, cache: "no-store" });
    if (response.headers.get("Content-Type") === "application/json") {
      return (await response.json()).detail;
    }
  } catch {
    return "The server cannot be reached. Check that it is running, and reload.";
  }
  if (!video.canPlayType('video/mp4; codecs="avc1.42E01E"')) {
    return "This browser cannot play H.264. Download the video, or use another browser.";
  }
  return `The file is damaged or did not arrive whole. ${video.error.message}`;
}
