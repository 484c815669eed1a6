// Dragging over the timeline shows its pictures, and chooses a span.
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

document.addEventListener("pointerdown", (down) => {
  const timeline = down.target.closest("#timeline");
  if (!timeline) return;
  const panel = document.querySelector("#span");
  const chosen = timeline.querySelector("#chosen");
  const image = panel.querySelector("img");
  const { left, width } = timeline.getBoundingClientRect();
  const shareAt = (event) => Math.min(Math.max((event.clientX - left) / width, 0), 1);
  const seconds = Number(timeline.dataset.seconds);
  let wanted;

  // One picture at a time, and always the latest that was asked for.
  function load() {
    if (image.complete && image.getAttribute("src") !== wanted) image.src = wanted;
  }
  image.onload = image.onerror = (event) => {
    image.style.visibility = event.type === "load" ? "visible" : "hidden";
    load();
  };

  function drag(event) {
    const [from, to] = [shareAt(down), shareAt(event)].sort((a, b) => a - b);
    Object.assign(chosen.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });
    chosen.hidden = panel.hidden = false;
    panel.querySelector("figcaption").textContent = `${clock(from * seconds)} to ${clock(to * seconds)}`;
    const form = panel.querySelector("form");
    if (form) [form.elements.start.value, form.elements.until.value] = [from * seconds, to * seconds];
    wanted = `${timeline.dataset.pictures}?at=${(shareAt(event) * seconds).toFixed(1)}`;
    load();
  }

  timeline.setPointerCapture(down.pointerId);
  timeline.onpointermove = drag;
  timeline.onlostpointercapture = () => (timeline.onpointermove = null);
  drag(down);
});
