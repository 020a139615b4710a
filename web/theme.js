// Light or dark. The page follows the system until the user chooses the other one. The choice is
// the reader's own, so it is kept in the browser and not in the address.

const THEME_KEY = "prof-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
const rootClasses = document.documentElement.classList;

export function switchTheme() {
  const isDark = rootClasses.toggle("dark");
  try {
    if (isDark === systemIsDark) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, isDark ? "dark" : "light");
  } catch {
    // A sandboxed preview has no storage.
  }
}

export function restoreTheme() {
  let chosen;
  try {
    chosen = localStorage.getItem(THEME_KEY);
  } catch {
    // Likewise.
  }
  rootClasses.toggle("dark", chosen ? chosen === "dark" : systemIsDark);
}
