// Makes a paused video show exactly one frame.

export function showFrame(video, frame, fps) {
  // At a frame's very start, rounding often shows the one before.
  video.currentTime = (frame + 0.5) / fps;
  // Just after a pause, Chromium now and then keeps the old picture. A second seek replaces it.
  video.onseeked = () => {
    if (video.seeking) return;
    video.onseeked = null;
    const isWanted = video.paused && Math.floor(video.currentTime * fps) === frame;
    if (isWanted && !isShowing(video, frame, fps)) video.currentTime = (frame + 0.6) / fps;
  };
}

function isShowing(video, frame, fps) {
  try {
    const picture = new VideoFrame(video);
    const shown = Math.round((picture.timestamp / 1e6) * fps);
    picture.close();
    return shown === frame;
  } catch {
    return true; // This browser cannot tell.
  }
}
