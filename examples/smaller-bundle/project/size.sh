set -e
node build.js
echo "$(wc -c < dist/app.js) bytes"
