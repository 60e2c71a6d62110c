import { defineConfig } from 'vite';

export default defineConfig({
  // The server may be mounted under any prefix.
  base: './',
  logLevel: 'warn',
  build: {
    outDir: '../../dist/studio',
    emptyOutDir: true,
    // The first versions with both light-dark() and AbortSignal.any().
    target: ['chrome123', 'firefox124', 'safari17.5'],
    modulePreload: false,
    reportCompressedSize: false,
  },
});
