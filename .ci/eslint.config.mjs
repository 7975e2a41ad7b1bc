// What ESLint holds the viewer's scripts to. `.ci/run` has the command.
const names = (text) => Object.fromEntries(text.split(/\s+/).map((name) => [name, "readonly"]));
const browser = `addEventListener atob Blob cancelAnimationFrame DataTransfer devicePixelRatio document DOMMatrix Event
  history Image ImageData innerHeight location matchMedia MutationObserver navigator OffscreenCanvas performance
  requestAnimationFrame ResizeObserver setInterval setTimeout URL window`;
const gradio = "element props server trigger watch"; // in scope in a component's js_on_load
const rules = `eqeqeq no-const-assign no-dupe-keys no-eval no-import-assign no-redeclare no-shadow no-undef no-unreachable
  no-unsafe-optional-chaining no-unused-vars no-var prefer-const`;

export default [
  {
    files: ["app/viewer/*.js"],
    languageOptions: { globals: names(`${browser} ${gradio}`) },
    rules: {
      ...Object.fromEntries(rules.split(/\s+/).map((rule) => [rule, "error"])),
      "no-restricted-properties": ["error", { property: "innerHTML", message: "Users' text must stay text." }],
    },
  },
];
