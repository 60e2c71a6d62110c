import { defineConfig } from 'vite';

export default defineConfig({
  // The server may be mounted under any prefix.
  base: './',
  logLevel: 'warn',
  build: {
    outDir: '../../dist/studio',
    emptyOutDir: true,
    // The first versions with light-dark(), which the themes are written in.
    target: ['chrome123', 'firefox120', 'safari17.5'],
    modulePreload: false,
    reportCompressedSize: false,
  },
});
