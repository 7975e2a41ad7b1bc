// Conveniences only: the report can be read, and its links followed, without them.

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

  const here = new URL(location.href);
  if (here.protocol.startsWith("http") && here.pathname.startsWith("/audits/")) {
    address.value = here.origin;
    repoint();
  }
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

pointLinksAtApp();
offerCopying();
offerClassFilter();
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));
