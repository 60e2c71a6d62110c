import { createStore } from '../store.ts';

type Theme = 'light' | 'dark';

const CHOICE = 'keelson.theme';
const prefersDark = matchMedia('(prefers-color-scheme: dark)');

export const theme = createStore<Theme>('light');

function systemTheme(): Theme {
  return prefersDark.matches ? 'dark' : 'light';
}

function apply(): void {
  const chosen = localStorage.getItem(CHOICE);
  theme.set(chosen === 'light' || chosen === 'dark' ? chosen : systemTheme());
  document.documentElement.style.colorScheme = theme.get();
}

/** Switching back to the system's theme follows the system again. */
export function switchTheme(): void {
  const next = theme.get() === 'dark' ? 'light' : 'dark';
  if (next === systemTheme()) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, next);
  apply();
}

prefersDark.addEventListener('change', apply);
apply();
