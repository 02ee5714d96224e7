// Sets the theme, and draws the report that the data is for.
"use strict";

function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  document.getElementById("theme").textContent = isDark ? "Light" : "Dark";
  dispatchEvent(new Event("themechange"));
}

function main() {
  const preference = matchMedia("(prefers-color-scheme: dark)");
  preference.onchange = () => setTheme(preference.matches);
  setTheme(preference.matches);
  document.getElementById("theme").onclick = () =>
    setTheme(!document.documentElement.classList.contains("dark"));

  const data = JSON.parse(document.getElementById("data").textContent);
  document.title = printable(`${data.title || "Report"} · ipuemu`);
  fill(document.querySelector("main"), data.sweep ? sweepReport(data) : stepReport(data));
  fill(
    document.querySelector("footer"),
    `Written by ipuemu ${data.version}. `,
    "Modelled figures come from a model of the hardware, not from a measurement.",
  );
}

main();
