import { z } from 'zod';

const Settings = z.object({
  /** Where results are written. */
  outFolder: z.string().default('out'),
});

/** Folders come from `deps` in keelson.config.ts. A run's input never chooses what is read or written. */
export function settings(deps: unknown): z.infer<typeof Settings> {
  return Settings.parse(deps ?? {});
}
