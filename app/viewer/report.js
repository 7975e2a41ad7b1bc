// The frame round an audit's report. The component's value is the audit's id.

const ticket = () => window.eqyolo.withTicket()[0];

async function showReport() {
  const audit = props.value;
  URL.revokeObjectURL(element.firstChild?.src);
  element.replaceChildren();
  const { html } = (audit && (await server.report({ ...ticket(), audit }))) || {};
  if (!html || props.value !== audit || element.firstChild) return;
  const src = URL.createObjectURL(new Blob([html], { type: "text/html;charset=utf-8" }));
  const frame = element.appendChild(Object.assign(document.createElement("iframe"), { src, title: "Audit report" }));
  // Open an object in this very page, whatever address the report was written for.
  frame.onload = () =>
    frame.contentDocument.addEventListener("click", (event) => {
      const link = event.target.closest("a.app-link");
      if (!link) return;
      event.preventDefault();
      trigger("linked", { ...ticket(), link: link.hash, audit });
    });
}

watch("value", showReport);
showReport();
