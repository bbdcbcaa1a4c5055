import * as z from 'zod/mini';
import { SetupError } from '../event/errors.js';

/** Gives a setting the description that editors show. */
export function about<T extends z.ZodMiniType>(description: string, setting: T): T {
  return setting.check(z.describe(description));
}

export function optional<T extends z.ZodMiniType>(description: string, setting: T) {
  return about(description, z.optional(setting));
}

export function defaulted<T extends z.ZodMiniType>(
  description: string,
  setting: T,
  value: z.util.NoUndefined<z.output<T>>,
) {
  return about(description, z._default(setting, value));
}

export function accepted(setting: z.ZodMiniString<string>, test: (text: string) => boolean, remedy: string) {
  return setting.check(z.refine(test, remedy));
}

/** Text that `read` takes without a `SetupError`. */
export function readable(read: (text: string) => unknown) {
  return z.string().check(({ value, issues }) => {
    try {
      read(value);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      issues.push({ code: 'custom', params: error, input: value });
    }
  });
}

/** A setting with a short form, which is expanded so that readers meet only the full one. */
export function shorthand<Short extends z.ZodMiniType, Full extends z.ZodMiniType>(
  short: Short,
  full: Full,
  expand: (value: z.output<Short>) => z.output<Full>,
) {
  return z.union([z.pipe(short, z.transform(expand)), full]);
}
