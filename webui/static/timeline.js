// Dragging over the timeline shows its pictures, and chooses a span.
const SHORTEST_DRAG_PX = 6;
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

document.addEventListener("pointerdown", (down) => {
  const timeline = down.target.closest("#timeline");
  if (!timeline) return;
  const panel = document.querySelector("#span");
  const chosen = timeline.querySelector("#chosen");
  const image = document.querySelector("#shown img");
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
    chosen.hidden = image.hidden = false;
    document.querySelector("#shown").className = "";
    document.querySelector("#shown figcaption").textContent = `At ${clock(shareAt(event) * seconds)}`;
    if (panel) {
      const { start, until } = panel.querySelector("form").elements;
      [start.value, until.value] = [from * seconds, to * seconds];
      panel.querySelector("h2").textContent = `${clock(from * seconds)} to ${clock(to * seconds)}`;
      panel.hidden = false;
      for (const key of panel.querySelectorAll("button")) key.disabled = (to - from) * width < SHORTEST_DRAG_PX;
    }
    wanted = `${timeline.dataset.pictures}?at=${(shareAt(event) * seconds).toFixed(1)}`;
    load();
  }

  timeline.setPointerCapture(down.pointerId);
  timeline.onpointermove = drag;
  timeline.onlostpointercapture = () => (timeline.onpointermove = null);
  drag(down);
});
