// Draws the charts, and adds a few conveniences. The text, the tables and the links work without it.

const plotlyConfig = JSON.parse(document.getElementById("plotly-config").textContent);

function draw(plot) {
  const source = plot.querySelector("script");
  if (!source || !plot.offsetWidth) return;
  const { data, layout } = JSON.parse(source.textContent);
  source.remove();
  Plotly.newPlot(plot, data, layout, plotlyConfig);
}

function drawChartsAsTheyAppear() {
  const observer = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
    { rootMargin: "600px" },
  );
  for (const plot of document.querySelectorAll(".plot")) observer.observe(plot);
  // The main ones do not wait to be scrolled to, so that a screenshot of the whole page has them.
  const waiting = [...document.querySelectorAll(".plot:not(details *)")];
  const drawNext = () => waiting.length && (draw(waiting.shift()), setTimeout(drawNext));
  drawNext();
}

function showEverything() {
  for (const part of document.querySelectorAll("details")) part.open = true;
  document.querySelectorAll(".plot").forEach(draw);
}

function pointLinksAtApp() {
  const address = document.getElementById("app-address");
  const repoint = () => {
    const base = /^https?:\/\/[^/#]/i.test(address.value) && URL.canParse(address.value) && new URL(address.value);
    address.setCustomValidity(base ? "" : "Give an address that starts with http:// or https://");
    if (!base) return;
    for (const link of document.querySelectorAll("a.app-link")) {
      base.hash = link.hash;
      link.href = base.href;
    }
  };
  address.addEventListener("input", repoint);
  address.closest("label").hidden = false;

  // The app shows a report from a blob, and follows its links itself.
  if (location.protocol === "blob:") document.querySelectorAll(".app-setup").forEach((part) => (part.hidden = true));
}

function offerCopying() {
  for (const button of document.querySelectorAll("button.copy")) {
    const code = button.parentElement.querySelector("code");
    button.hidden = false;
    button.addEventListener("click", async () => {
      getSelection().selectAllChildren(code);
      try {
        await navigator.clipboard.writeText(code.textContent);
        button.textContent = "Copied";
      } catch {
        button.textContent = "Selected"; // frames and plain HTTP have no clipboard
      }
      setTimeout(() => (button.textContent = "Copy"), 1500);
    });
  }
}

function offerClassFilter() {
  const filter = document.getElementById("class-filter");
  if (!filter) return;
  const more = document.getElementById("more-classes");
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    more.open = wanted !== "";
    for (const card of document.querySelectorAll(".class-card")) {
      card.hidden = !card.querySelector("h3").textContent.toLowerCase().includes(wanted);
    }
  });
}

drawChartsAsTheyAppear();
pointLinksAtApp();
offerCopying();
offerClassFilter();
addEventListener("beforeprint", showEverything);
