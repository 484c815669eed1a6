// What overlaps, spills out of its panel, or lies off the screen.
(() => {
  const SLACK_PX = 2;
  const PANELS = "button, .key, nav a, .badge, .lamps > div, #shown, #timeline, .drawing, .verdict > div, .line, #research";
  const name = (element) => `${element.tagName}.${element.className} ${element.textContent.trim().slice(0, 30)}`;
  const box = (element) => element.getBoundingClientRect();
  const sharedPx = (a, b) => Math.min(
    Math.min(a.right, b.right) - Math.max(a.left, b.left),
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top),
  );
  const spillPx = (inner, outer) => Math.max(
    outer.left - inner.left, inner.right - outer.right, outer.top - inner.top, inner.bottom - outer.bottom,
  );
  const screen = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
  const panels = [...document.querySelectorAll(PANELS)].filter((panel) => box(panel).width > 0);
  const faults = panels.length ? [] : ["the page is empty"];
  for (const [place, panel] of panels.entries()) {
    if (spillPx(box(panel), screen) > SLACK_PX) faults.push(`${name(panel)} is off the screen`);
    const contents = [...panel.children].filter((child) => box(child).width > 0);
    if (contents.some((child) => spillPx(box(child), box(panel)) > SLACK_PX)) faults.push(`${name(panel)} overflows`);
    const inFlow = contents.filter((child) => getComputedStyle(child).position !== "absolute" && getComputedStyle(child).display !== "inline");
    const pictures = contents.filter((child) => child.matches("#shown > img, .drawing > svg"));
    const apart = [...new Set([...inFlow, ...pictures])];
    if (apart.some((child, at) => apart.slice(at + 1).some((next) => sharedPx(box(child), box(next)) > SLACK_PX))) {
      faults.push(`parts of ${name(panel)} overlap`);
    }
    for (const other of panels.slice(place + 1)) {
      if (!panel.contains(other) && sharedPx(box(panel), box(other)) > SLACK_PX) faults.push(`${name(panel)} overlaps ${name(other)}`);
    }
  }
  return faults;
})();
