<?php
// This file runs before every PHP script that a check starts. If the script is PHPUnit, it asks for a JUnit report.
(static function () {
    $arguments = $_SERVER['argv'] ?? [''];
    $reports = getenv('SHEARPIN_REPORTS');
    if (!getenv('SHEARPIN_RECORD') || !$reports || !preg_match('/^phpunit(-[\d.]+)?(\.phar)?$/', basename($arguments[0]))) {
        return;
    }
    $folder = sprintf('%s/%d-%d.phpunit', $reports, microtime(true) * 1000, getmypid());
    if (!@mkdir($folder)) {
        return;
    }
    $cwd = getcwd();
    file_put_contents("$folder/cwd", $cwd);
    // A PHPUnit that the tests start must not be recorded.
    putenv('SHEARPIN_RECORD');
    unset($_ENV['SHEARPIN_RECORD'], $_SERVER['SHEARPIN_RECORD']);

    // Remove an option that has a value from the arguments, and return that value.
    $take = static function (array &$words, $names) {
        foreach ($words as $index => $word) {
            if (preg_match("/^(?:$names)(?:=(.*))?$/", $word, $match)) {
                $value = $match[1] ?? $words[$index + 1] ?? null;
                array_splice($words, $index, isset($match[1]) ? 1 : 2);
                return $value;
            }
        }
        return null;
    };
    $resolve = static function ($base, $path) {
        return $path[0] === '/' ? $path : "$base/$path";
    };

    $unused = $arguments;
    $chosen = $resolve($cwd, $take($unused, '-c|--configuration') ?: '.');
    $candidates = [$chosen, "$chosen/phpunit.xml", "$chosen/phpunit.dist.xml", "$chosen/phpunit.xml.dist"];
    $settingsFile = current(array_filter($candidates, 'is_file'));
    $settings = $settingsFile ? preg_replace('/<!--.*?-->/s', '', file_get_contents($settingsFile)) : '';
    if (preg_match('/stopOn\w+="true"|--stop-on-/', $settings . implode(' ', $arguments))) {
        touch("$folder/stops-early");
    }

    // PHPUnit writes only one JUnit report. If the user asks for one too, they get a copy at the end.
    if ($wanted = $take($arguments, '--log-junit')) {
        $wanted = $resolve($cwd, $wanted);
    } elseif (preg_match('/<(?:junit\s+outputFile|log\s+type="junit"\s+target)="([^"]+)"/', $settings, $match)) {
        $wanted = $resolve(dirname($settingsFile), $match[1]);
    }
    array_splice($arguments, 1, 0, ['--log-junit', "$folder/report.xml"]);
    $_SERVER['argv'] = $GLOBALS['argv'] = $arguments;
    $_SERVER['argc'] = $GLOBALS['argc'] = count($arguments);

    register_shutdown_function(static function () use ($folder, $wanted) {
        $error = error_get_last();
        if ($error && $error['type'] & (E_ERROR | E_PARSE | E_COMPILE_ERROR)) {
            file_put_contents("$folder/fatal-error", "{$error['message']}\n{$error['file']}:{$error['line']}");
        }
        if ($wanted && is_file("$folder/report.xml")) {
            is_dir(dirname($wanted)) || @mkdir(dirname($wanted), 0777, true);
            @file_put_contents($wanted, file_get_contents("$folder/report.xml"));
        }
    });
})();
