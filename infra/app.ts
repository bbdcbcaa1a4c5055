import { App } from 'aws-cdk-lib';
import { SetupError } from '../lib/event/errors.js';
import { addStack } from './stack.js';

try {
  addStack(new App());
} catch (error) {
  if (!(error instanceof SetupError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
